tesseraql:
  app:
    name: reporting
  messaging:
    channels:
      events: { transport: pg-notify }
