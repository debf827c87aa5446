users:
  61001: [usage, pii, finance]
  61002: []
tables:
  readings.csv: {public: [meter], columns: {kwh: {label: usage}}}
  owners.csv: {public: [meter], columns: {name: {label: pii}}}
views:
  meters:
    process: |
      config limit = 100
      state total = 0
      on "readings.csv" {
        total = total + kwh
        emit seen: meter
        if kwh > limit { emit alerts: meter, kwh }
      }
      on end {
        cost = total * 0.25
        label cost "finance"
        emit totals: total, cost
      }
  calls.csv: {from: "meters/alerts.csv?join=owners.csv(meter)"}
  public.csv: {from: "meters/totals.csv?cols=total", auths: [usage], label: ""}
