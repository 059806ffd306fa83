apiVersion: v2
name: coview
description: One region of coview, with its servers, consumers and indexer jobs.
type: application
version: 0.2.0
appVersion: 0.2.0
