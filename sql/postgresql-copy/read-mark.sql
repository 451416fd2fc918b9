SELECT fence, note, relation::oid, layout FROM {{marks}} WHERE table_name = $1
