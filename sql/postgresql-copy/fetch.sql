FETCH 2000 FROM stagemerge_read
