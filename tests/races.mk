# make test-races: the tests that race, against a daemon under ThreadSanitizer. TESTS picks others.

TSAN := $(BUILD)/tsan
SANITISE_THREADS := -O1 -g1 -fsanitize=thread
RACING_TESTS := @(mount_@(race|files|follow|upload|deadline|period|audit|daemon|damage)|mounted_programs)/*

.PHONY: test-races

# ThreadSanitizer needs fixed ranges of addresses, which a kernel's randomisation may take.
test-races:
	@scripts/packages build test
	@$(MAKE) $(TSAN)/cridfs $(ASAN)/tests
	@scripts/as-root setarch -R env CRIDFS=$(abspath $(TSAN))/cridfs \
		scripts/test $(ASAN) --filter '$(or $(TESTS),$(RACING_TESTS))'

# Only the daemon: Criterion maps its own memory where ThreadSanitizer allows none.
$(TSAN)/cridfs: $(SOURCES:%.c=$(TSAN)/obj/%.o)
	$(call SAY,link) $(CC) $(SANITISE_THREADS) $(LDFLAGS) -o $@ $^ $(LIBS)

# Its wrapper takes every clone() for a fork, and so loses track of the parent's threads when the
# child shares their memory. This is the C library's other name for the same function.
$(TSAN)/obj/programs/spawn.o: SANITISE_THREADS += -Dclone=__clone

$(TSAN)/obj/%.o: %.c | have-libraries
	@mkdir -p $(@D)
	$(call SAY,cc) $(CC) $(FLAGS) $(CPPFLAGS) $(SANITISE_THREADS) -MMD -MP -c -o $@ $<

-include $(SOURCES:%.c=$(TSAN)/obj/%.d)
