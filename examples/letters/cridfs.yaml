users:
  61001: [office, home]
  61002: [office]
tables:
  keys.csv: {label_columns: ["key@label"]}
views:
  counts.csv:
    process: |
      state seen = {}
      on "keys.csv?where=key is not null" {
        seen[key] = coalesce(seen[key], 0) + 1
      }
      on end {
        for letter, n in seen { emit letter = letter, n = n }
      }
  mean.csv:
    process: |
      state sum = 0
      state n = 0
      on "keys.csv?where=key is not null" {
        sum = sum + code(key)
        n = n + 1
        emit key = key, mean = round(sum / n, 1)
      }
