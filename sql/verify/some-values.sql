-- Values that hold nothing look alike in most spellings. A deleted row or an old version shows one as well as any.
SELECT {{columns}} FROM {{table}} WHERE CAST({{column}} AS STRING) NOT IN ('', '[]', '{}') {{order}} LIMIT {{rows}}
