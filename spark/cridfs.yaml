# The policy of spark/cluster. Its driver and executors run as root, who lacks `eu`.
users:
  root: [sales]
tables:
  sales.csv:
    label: sales
    rules:
      - {where: "region = 'EU'", label: eu}
