# Any image that has PostgreSQL's server and psql.
image: postgres:17
# The Secret whose key password is the database's.
secret: orders
# More arguments for the server.
serverArgs: ''
