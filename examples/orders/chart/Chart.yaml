apiVersion: v2
name: orders
description: An application with PostgreSQL, whose version 2.0.0 has a migration that breaks it
version: 1.0.0
