users:
  61001: [security]
  61002: []
tables:
  meters.csv: {label_columns: ["@label"]}
views:
  alerts.csv: {from: "meters.csv?where=kwh>8"}
  minutes.csv: {from: "meters.csv?group=minute=bucket(at,'1m')&agg=total=sum(kwh)"}
