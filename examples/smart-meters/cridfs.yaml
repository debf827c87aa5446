users:
  61001: [advisor]
  61002: [planner]
  61003: [billing]
  61004: []
key_file: pseudonym.key         # both are made on first use
audit: audit.jsonl
purposes:
  savings: {allow: advisor}
  forecast: {allow: planner}
  billing: {allow: billing, basis: contract}    # needs no consent
tables:
  meters.csv:
    subject: meter
    consents: consents.csv
    purposes:
      savings: {columns: [meter, name, day, kwh], optional: [email]}
      forecast:
        columns: [meter, zip, day, kwh]
        mask: {meter: "pseudonym(meter)", zip: "left(zip, 3)"}
      billing: {columns: [meter, name, zip, day, kwh]}
views:
  districts.csv:                # for everyone, but only where three households add up
    from: "meters.csv?purpose=forecast&group=zip&agg=kwh=sum(kwh)"
    auths: [planner]
    label: ""
    min_group: 3
