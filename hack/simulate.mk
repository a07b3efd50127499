# The simulation in test/simulation. `make test` runs a quick fixed part of it.

SIMULATE = go -C test/simulation test -vet=off -count=1 -timeout 0 -seed $(or $(SEED),1)

.PHONY: simulate
simulate: ## Hunt through WORLDS drawn worlds, from SEED on, for a broken promise. SUMMARY=1 groups what it finds.
	$(SIMULATE) -worlds $(or $(WORLDS),10000) $(if $(SUMMARY),-summary)

.PHONY: simulate-scenarios
simulate-scenarios: ## Print the named scenarios' figures beside their goals, over SEEDS seeds. ONLY is a pattern for names.
	$(SIMULATE) -scenarios $(or $(SEEDS),3) -only '$(value ONLY)'

.PHONY: simulate-trace
simulate-trace: ## Print all that happens in WORLD, a scenario's name or a drawn world's seed. CALL picks one call.
	@$(SIMULATE) -play '$(or $(WORLD),$(error set WORLD to a scenario's name or a world's seed))' -call '$(CALL)'

.PHONY: simulate-table
simulate-table: ## Print the named scenarios' figures, alone and through the sidecar, as Markdown.
	@$(SIMULATE) -table -only '$(value ONLY)'

.PHONY: simulate-baseline
simulate-baseline: ## Record today's figures as the baseline that later changes must match.
	$(SIMULATE) -record

.PHONY: simulate-numbers
simulate-numbers: ## Check that a named scenario fails without each tuned number. ONLY is a pattern for the numbers.
	go run ./hack/numbers -only '$(value ONLY)'
