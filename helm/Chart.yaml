apiVersion: v2
name: coview
description: One region of coview, with its servers, consumers and indexer jobs.
type: application
version: 0.1.0
appVersion: 0.1.0
