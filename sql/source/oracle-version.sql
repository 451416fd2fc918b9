-- Every user may read this view, unlike V$INSTANCE.
SELECT MAX(version) FROM product_component_version WHERE product LIKE 'Oracle%'
