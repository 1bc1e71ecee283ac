listen: 0.0.0.0:8787
url: ${PUBLIC_URL}
store: ${STORE_URL}
# Without an issuer, callers need a token from `handleguard token USER`.
# auth:
#   issuer: https://idp.example.com/
servers:
  shop:
    url: http://shop:9001/mcp
    handles:
      basket:
        mint: { tool: create_basket, field: basket_id }
        argument: basket_id
