users:
  61001: [billing, pii, psychiatry]
  61002: [billing]
tables:
  visits.csv:
    public: [visit, patient]
    label_columns: ["@label"]
    columns:
      fee: {label: billing}
  patients.csv:
    public: [patient, town]
    columns:
      name: {label: pii}
views:
  bills.csv: {from: "visits.csv?join=patients.csv(patient)"}
  towns.csv: {from: "bills.csv?group=town&agg=fees=sum(fee)"}
