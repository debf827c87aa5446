users:
  61001: [billing, pii, psychiatry]
  61002: [billing]
tables:
  visits.csv:
    columns:
      fee: {label: billing}
  patients.csv:
    columns:
      name: {label: pii}
views:
  bills.csv: {from: "visits.csv?join=patients.csv(patient)"}
  towns.csv: {from: "bills.csv?group=town&agg=fees=sum(fee)"}
