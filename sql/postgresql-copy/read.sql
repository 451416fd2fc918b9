DECLARE stagemerge_read NO SCROLL CURSOR FOR SELECT {{columns}} FROM {{table}}
