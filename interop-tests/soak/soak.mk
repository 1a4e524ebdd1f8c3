# The long tests. The top Makefile includes this, and docs/durability.md describes them.

# SOAK holds further arguments, as in: make soak-mixed SOAK="--duration 2h"
# FUZZTIME is how long each fuzz target runs.
FUZZTIME ?= 5m

.PHONY: soak soak-mixed soak-pinned soak-full fuzz

soak:: soak-full soak-pinned soak-mixed

soak-mixed: need-java build
	go run ./interop-tests/soak $(SOAK) mixed

soak-pinned: build
	go run ./interop-tests/soak $(SOAK) pinned

soak-full: need-java build
	go run ./interop-tests/soak $(SOAK) full

# Go fuzzes one target at a time. A failure does not keep the other targets from their turn.
fuzz: need-go
	@failed=; for package in $$(go list -f '{{.Dir}}' $(PKGS)); do \
		for target in $$(cat "$$package"/*_test.go 2>/dev/null | sed -n 's/^func \(Fuzz[[:alnum:]_]*\)(.*/\1/p'); do \
			echo "== $$target in $$package"; \
			go test "$$package" -run '^$$' -fuzz "^$$target\$$" -fuzztime $(FUZZTIME) || failed="$$failed $$package:$$target"; \
		done; \
	done; \
	test -z "$$failed" || { echo "failed:$$failed" >&2; exit 1; }
