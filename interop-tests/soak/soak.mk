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
# Now and then Go reports the end of its own time as a failure, with no input to blame; that one is not counted.
fuzz: need-go
	@failed=; log=$$(mktemp); trap 'rm -f "$$log"' EXIT; for package in $$(go list -f '{{.Dir}}' $(PKGS)); do \
		for target in $$(cat "$$package"/*_test.go 2>/dev/null | sed -n 's/^func \(Fuzz[[:alnum:]_]*\)(.*/\1/p'); do \
			echo "== $$target in $$package"; \
			go test "$$package" -run '^$$' -fuzz "^$$target\$$" -fuzztime $(FUZZTIME) 2>&1 | tee "$$log"; \
			grep -q '^ok' "$$log" || { grep -qx ' *context deadline exceeded' "$$log" && ! grep -q 'Failing input' "$$log"; } || \
				failed="$$failed $$package:$$target"; \
		done; \
	done; \
	test -z "$$failed" || { echo "failed:$$failed" >&2; exit 1; }
