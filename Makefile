# spinstress: plain PGXS, plus the targets at the end, which bring their own
# throwaway server.  Set PG_CONFIG to choose a PostgreSQL installation.

PG_CONFIG ?= pg_config

# The source directory, which is another for "make -f ../Makefile".
TOP := $(dir $(firstword $(MAKEFILE_LIST)))
in_source = $(patsubst $(TOP)%,%,$(sort $(wildcard $(addprefix $(TOP),$(1)))))

SOURCES := spinstress.c $(call in_source,src/*/*.c src/*/*/*.c)
HEADER_FILES := $(filter-out src/user/%,$(call in_source,src/*/*.h src/*/*/*.h))

EXTENSION = spinstress
MODULE_big = spinstress
OBJS = $(filter-out src/worker/loop.o src/swap/% src/profile/% src/preload/% src/gate/%,$(SOURCES:.c=.o))
MODULES = spinstress_swap spinstress_gate
SWAP_OBJS = $(filter src/swap/% src/profile/%,$(SOURCES:.c=.o))
GATE_OBJS = src/gate/gate.o
DATA = $(call in_source,spinstress--*.sql)
PGFILEDESC = "spinstress - stress and compare spinlock strategies"
PG_CPPFLAGS = -I$(TOP)src
REGRESS = $(basename $(notdir $(call in_source,sql/*.sql)))
REGRESS_OPTS = --load-extension=spinstress --encoding=UTF8 --no-locale
PROBE_OBJS = $(addprefix t/modules/,probe.o crowd.o decoder.o delays.o held.o made_up.o planted.o stepper.o wfe.o writes.o)
EXTRA_CLEAN = $(SWAP_OBJS) $(GATE_OBJS) $(PROBE_OBJS) t/modules/probe$(DLSUFFIX) build

# Bitcode would need the very clang that built the server, and JIT has no use
# for these functions.
override with_llvm = no

# These work before PostgreSQL is installed, so they must do without PGXS.
TOOL_GOALS = demo test soak bench format lint test-matrix test-arm64 test-memory \
	test-threads test-packages dist

ifneq ($(filter-out $(TOOL_GOALS),$(or $(MAKECMDGOALS),all)),)

PGXS := $(shell $(PG_CONFIG) --pgxs)
ifeq ($(wildcard $(shell $(PG_CONFIG) --includedir-server)/postgres.h),)
$(error PostgreSQL's server development files are missing: run tools/setup, or set PG_CONFIG)
endif
include $(PGXS)

# Look for sources in the source directory, but not for objects, which may have been built for another server.
srcdir := $(TOP:/=)
VPATH :=
$(foreach suffix,c h control,$(eval vpath %.$(suffix) $(srcdir)))

S_LOCK_H = $(wildcard $(includedir_server)/storage/s_lock.h)
SPIN_H = $(includedir_server)/storage/spin.h
checksum = $(firstword $(shell cat /dev/null $(1) | cksum))

OBJECT_DIRS = $(sort $(dir $(filter src/%,$(SOURCES)))) t/modules/

$(OBJS) $(SWAP_OBJS) $(GATE_OBJS) $(MODULES:=.o) $(PROBE_OBJS): $(HEADER_FILES) $(S_LOCK_H) $(SPIN_H) | object-dirs
object-dirs:
	@$(MKDIR_P) $(OBJECT_DIRS)

# Before version 16, every name in a library is visible to every other library.
# Only the files with SQL functions need that.
SQL_OBJS = spinstress.o $(addprefix src/sql/,command.o reports.o retired.o server_strategies.o)
$(filter-out $(SQL_OBJS),$(OBJS)) $(SWAP_OBJS) $(GATE_OBJS): override CFLAGS += -fvisibility=hidden

# Each lock is compiled together with the measured loop; see src/worker/loop.c.
$(filter src/locks/% src/user/%,$(OBJS)): %.o: %.c src/worker/loop.c
	$(CC) $(CFLAGS) $(CPPFLAGS) -DMyLock=Lock_$(*F) -include $< -c -o $@ $(TOP)src/worker/loop.c

# A worker must run the same code as its leader, and compares this checksum to make sure.
src/shared/segment.o: $(SOURCES)
src/shared/segment.o: override CPPFLAGS += -DSOURCE_CHECKSUM=$(call checksum,$(addprefix $(TOP),$(SOURCES) $(HEADER_FILES)))
src/facts/build.o: override CPPFLAGS += -DS_LOCK_H_CHECKSUM=$(call checksum,$(S_LOCK_H)) \
	-DSPIN_H_CHECKSUM=$(call checksum,$(SPIN_H))

# Does this server's SpinLockAcquire() wait in s_lock()?  See src/locks/s_lock.c.
CALLS_S_LOCK = printf '%s\n' 'extern int s_lock(volatile slock_t *, const char *, int, const char *);' \
	'void f(slock_t *lock); void f(slock_t *lock) { SpinLockAcquire(lock); }' | \
	$(CC) $(CPPFLAGS) $(COPT) -O -g0 -fno-lto -include postgres.h -include storage/spin.h -S -o - -x c - 2>/dev/null | \
	grep -Eq '(^|[^[:alnum:]])s_lock([^._[:alnum:]]|$$)'
HIDES_WAITS := $(shell $(CALLS_S_LOCK) || echo -DSPIN_H_HIDES_WAITS)
src/locks/s_lock.o: override CPPFLAGS += $(HIDES_WAITS)

# "spinstress report --lock" puts a user's locks into a copy of the source.
ifdef USER_LOCK_FLAGS
src/worker/presets.o: override CPPFLAGS += -DUSER_LOCKS
src/user/%.o: override CFLAGS += $(USER_LOCK_FLAGS) -Wno-error -Werror=implicit-function-declaration \
	-Werror=incompatible-pointer-types -Wno-declaration-after-statement
endif

t/modules/crowd.o t/modules/decoder.o t/modules/wfe.o src/swap/spinlock_waits.o: $(SOURCES)

# The second library.  PGXS links a module from the one object of its name, so the others go in as flags.
spinstress_swap.o: src/preload/library.c
	$(COMPILE.c) -o $@ $<
SWAP_LINKED = $(SWAP_OBJS) src/port/cpus.o $(addprefix src/shared/,delay.o delay_times.o rows.o)
spinstress_swap$(DLSUFFIX): $(SWAP_LINKED)
spinstress_swap$(DLSUFFIX): override LDFLAGS += $(SWAP_LINKED)

# The third is for pgbench, and needs nothing of the server.
spinstress_gate.o: src/gate/hooks.c
	$(COMPILE.c) -o $@ $<
GATE_LINKED = $(GATE_OBJS) src/shared/histogram.o
spinstress_gate$(DLSUFFIX): $(GATE_LINKED)
spinstress_gate$(DLSUFFIX): override LDFLAGS += $(GATE_LINKED) -pthread $(filter -ldl,$(LIBS))

# This library lets the tests call what SQL cannot reach.  It is never installed.
t/modules/probe$(DLSUFFIX): $(PROBE_OBJS) $(filter src/%,$(OBJS))
	$(CC) $(CFLAGS) $^ $(LDFLAGS) $(LDFLAGS_SL) -shared -pthread -lrt -o $@

PERL_DIR = $(DESTDIR)$(datadir)/spinstress
PERL_FILES = $(patsubst perl/%,%,$(call in_source,perl/*/*.pm perl/*/*/*.pm perl/*/*/*/*.pm perl/*/*/*/*/*.pm))

# The command compiles the source for "builds" and "--lock", so it gets a copy, which also has the built-in loads.
COPIED_SOURCE = Makefile spinstress.control $(DATA) $(SOURCES) $(HEADER_FILES) $(call in_source,loads/*.sql)

install: install-command install-manual
install-command:
	rm -rf '$(PERL_DIR)'
	$(MKDIR_P) '$(DESTDIR)$(bindir)' $(foreach directory,$(sort $(dir $(PERL_FILES))),'$(PERL_DIR)/$(directory)') \
		$(foreach directory,$(sort $(dir $(COPIED_SOURCE))),'$(PERL_DIR)/source/$(directory)')
	for file in $(COPIED_SOURCE); do $(INSTALL_DATA) $(TOP)$$file '$(PERL_DIR)/source/'$$file || exit; done
	$(INSTALL_DATA) $(TOP)examples/lock.c '$(PERL_DIR)/'
	$(INSTALL_SCRIPT) $(TOP)bin/spinstress '$(DESTDIR)$(bindir)/'
	for file in $(PERL_FILES); do $(INSTALL_DATA) $(TOP)perl/$$file '$(PERL_DIR)/'$$file || exit; done

# The manual page is written from the command's table of options.  The
# extension needs no Perl, so a machine without Pod::Man only lacks the page.
MANUAL_DIR = $(DESTDIR)$(mandir)/man1
MANUAL = Spinstress::Command::Arguments::Manual

install-manual:
	@if perl -MPod::Man -e 1 2>/dev/null; then \
		$(MKDIR_P) '$(MANUAL_DIR)' && \
		release=$$(perl $(TOP)bin/spinstress --version) && \
		perl -I$(TOP)perl -M$(MANUAL) -e 'print $(MANUAL)::page(@ARGV)' "$$release" >'$(MANUAL_DIR)/spinstress.1' && \
		chmod 644 '$(MANUAL_DIR)/spinstress.1'; \
	else \
		echo "The manual page is not installed, because it needs Perl with Pod::Man." >&2; \
	fi

uninstall: uninstall-command
uninstall-command:
	rm -rf '$(DESTDIR)$(bindir)/spinstress' '$(PERL_DIR)' '$(MANUAL_DIR)/spinstress.1'

.PHONY: object-dirs install-command install-manual uninstall-command

endif

export PG_CONFIG

demo:
	@tools/demo

test soak bench format lint test-matrix test-arm64 test-memory test-threads test-packages dist:
	@tools/$@

.PHONY: $(TOOL_GOALS)
