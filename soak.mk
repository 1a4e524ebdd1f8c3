# The long runs of the crash simulation. The top Makefile includes this, and docs/durability.md describes them.

# Each seed is 25 crashes.
CRASH_SEEDS ?= 4000
CLUSTER_SEEDS ?= 10000
CRASH_FROM ?= 0

.PHONY: soak soak-crashes soak-cluster-crashes soak-sabotage

soak:: soak-crashes soak-cluster-crashes soak-sabotage

soak-crashes: need-go
	go test ./core -count=1 -timeout 0 -v -run '^TestCrashes$$' -crash-seeds $(CRASH_SEEDS) -crash-from $(CRASH_FROM)

soak-cluster-crashes: need-go
	go test ./core -count=1 -timeout 0 -v -run '^TestClusterCrashes$$' -cluster-seeds $(CLUSTER_SEEDS) -crash-from $(CRASH_FROM)

soak-sabotage: need-go
	go test ./core -count=1 -timeout 0 -v -run '^TestSabotageIsCaught$$' -sabotage
