SELECT {{columns}} FROM (
{{query}}
) AS q ({{names}})
