# Every setting is optional. GoldenGate's JSON carries no SQL types, so these say what inference cannot know.
map:
  - source: SHOP.PRODUCT
    types: { PRICE: "decimal(8,2)" }
  - source: SHOP.*
    types: { PLACED: timestamp }
