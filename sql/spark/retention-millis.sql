SELECT unix_millis(current_timestamp()) - unix_millis(current_timestamp() - CAST({{retention}} AS INTERVAL))
