tesseraql:
  datasources:
    # The shop's database, where the events are.
    main:
      url: ${DATABASE_URL}
    reporting:
      url: ${REPORTING_URL}
