cores: 2
analytics:
  alert:
    period: 10s
    deadline: 5s
    stages:
      - {data: data, view: alert.csv, blocking: 2ms}
      - {cost: 10ms} # sending the message
  export:
    period: 1h
    stages:
      - {data: data, view: "meters.csv?sort=-kwh"}
      - parallel: [{cost: 40s}, {cost: 25s}] # two uploads
