COPY {{table}} ({{columns}}) FROM STDIN (FREEZE {{freeze}})
