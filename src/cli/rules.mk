GENERATED_HEADERS += $(BUILD)/generated/examples.h

$(BUILD)/generated/examples.h: scripts/list-examples $(wildcard man/*.1)
	$(call step,GENERATE) $^ >$@
