tesseraql:
  datasources:
    main:
      url: ${DATABASE_URL}
