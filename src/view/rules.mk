GENERATED_HEADERS += $(BUILD)/generated/seccomp_calls.h

$(BUILD)/generated/seccomp_calls.h: src/view/seccomp_calls.txt
	$(call step,GENERATE) sed -e '/^#/d' -e 's/[^ ][^ ]*/"&",/g' $< >$@
