SELECT current_timestamp() - CAST({{retention}} AS INTERVAL) <= {{since}}
