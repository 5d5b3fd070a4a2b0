# With no datasource declared, Daybook uses its embedded database under work/.
tesseraql:
  app:
    name: savings
