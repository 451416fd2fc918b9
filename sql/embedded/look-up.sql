SELECT {{columns}}
FROM ({{old}}) AS old
SEMI JOIN ({{keys}}) AS change ON {{sameKey}}
