tables:
  meters.csv: {}
views:
  alert.csv:
    from: meters.csv?where=kwh>99
    deadline: 5s
