SHOW TABLE EXTENDED IN {{schema}} LIKE {{name}}
