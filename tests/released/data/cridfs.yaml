# A policy in the first form.
users:
  61001: [hr, medical, planner, loader]    # sees all
  61002: [planner]
key_file: pseudonym.key
audit: audit.jsonl
purposes:
  forecast: {allow: planner}
filters:
  measure: {run: [bin/measure], allow: loader}
tables:
  "*": {raw: true}    # whatever else there is
  "*.csv": {}
  hr: {label: hr}
  visits.csv:
    columns:
      # asked for by payroll
      ssn: {label: hr, mask: "pseudonym(ssn)"}
      name: {label: medical, hide_name: true}
    rules:
      - {where: "ward = 'psychiatry'", label: medical}
  meters.csv:
    subject: id
    consents: consents.csv
    purposes:
      forecast: {columns: [id, zip, kwh], mask: {id: "pseudonym(id)"}}
views:
  wards.csv: {from: "visits.csv?group=3&agg=count()&sort=-2", auths: [medical], label: "", min_group: 2}
  ages.csv: {from: "visits.csv?cols=1,3-4", auths: [medical], label: planner}
uploads:
  "inbox/*.csv": {allow: loader, query: "filter=measure"}
