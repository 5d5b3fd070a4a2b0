# With no datasource declared, Daybook uses its embedded database under work/.
tesseraql:
  app:
    name: shop
  messaging:
    channels:
      events: { transport: pg-notify }
  notifications:
    channels:
      customer-mail:
        type: mail
        host: ${SMTP_HOST:127.0.0.1}
        port: ${SMTP_PORT:1025}
        from: Shop <shop@example.com>
        # For a payload that has no `to` of its own.
        to: orders@example.com
        subject: "Your order [(${payload.orderId})]"
        template: templates/confirmation.html
