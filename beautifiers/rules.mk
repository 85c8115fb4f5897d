# The generator runs on the build machine, and turns the descriptions into tables.

DESCRIPTIONS := $(sort $(wildcard beautifiers/*.desc))
GENERATOR := $(BUILD)/host/generator
GENERATOR_OBJECTS := $(patsubst %.c,$(BUILD)/host/%.o,$(wildcard beautifiers/generator/*.c) \
	$(patsubst %,src/base/%.c,alloc arena error escape file map text))
DESCRIBED := $(addprefix $(BUILD)/generated/,descriptions.c forms.h decoders.h)

GENERATED_SOURCES += $(filter %.c,$(DESCRIBED))
GENERATED_HEADERS += $(filter %.h,$(DESCRIBED))

$(BUILD)/host/%.o: %.c Makefile
	$(call step,HOSTCC) $(HOSTCC) -std=gnu11 -D_GNU_SOURCE -Iinclude $(WARNINGS) -g -MMD -MP \
		-c $< -o $@

$(GENERATOR): $(GENERATOR_OBJECTS)
	$(call step,HOSTLINK) $(HOSTCC) $^ -o $@

# It leaves a file alone whose contents stay the same, so that little is compiled again.
# The folder is a prerequisite to notice a description that was removed.
$(BUILD)/generated/described: $(GENERATOR) $(DESCRIPTIONS) beautifiers/.
	$(call step,GENERATE) $(GENERATOR) $(@D) $(DESCRIPTIONS) && touch $@

$(DESCRIBED): $(BUILD)/generated/described ;

-include $(GENERATOR_OBJECTS:.o=.d)
