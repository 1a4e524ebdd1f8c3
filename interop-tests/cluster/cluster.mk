# The cluster's long tests. The top Makefile includes this, and docs/cluster.md has their results.

# CLUSTER holds further arguments, as in: make soak-cluster CLUSTER="-faults 150"

.PHONY: soak-cluster

soak:: soak-cluster

soak-cluster: need-java need-go
	go test ./interop-tests/cluster -count=1 -v -timeout=0 -parallel=1 -run 'UnderLoad|LargeBacklog' \
		-faults 50 -client-timeout 1200ms -backlog 1000000 $(CLUSTER)
