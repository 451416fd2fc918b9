UPDATE {{table}} SET {{column}} = NULL WHERE {{column}} IS NOT NULL
