users:                          # by name or uid
  61001: [sales, eu, pii]
  61002: [sales, finance]
tables:
  sales.csv:
    label: sales                # without it, the table does not exist
    public: [id, customer, age, region, amount]    # any other column does not exist
    columns:
      email: {label: pii}       # without it, these cells are empty
    rules:
      - {where: "region = 'EU'", label: eu}                            # whole rows
      - {where: "amount > 1000", label: finance, columns: [amount]}    # single cells
