users:
  61001: [board]
  61002: []
tables:
  notes.csv: {label_columns: ["@label"]}
views:
  words.csv:
    process: |
      state seen = {}
      on "notes.csv" {
        for word in split(lower(body), ' ') { seen[word] = coalesce(seen[word], 0) + 1 }
      }
      on end {
        for word, n in seen { emit word = word, n = n }
      }
  common.csv: {from: "words.csv?where=n>1&sort=-n"}
