# spinstress: plain PGXS, plus the targets at the end, which bring their own
# throwaway server.  Set PG_CONFIG to choose a PostgreSQL installation.

PG_CONFIG ?= pg_config

SOURCES := spinstress.c $(sort $(wildcard src/*.c src/locks/*.c))
HEADER_FILES := $(sort $(wildcard src/*.h src/locks/*.h))
PERL_MODULES := $(wildcard perl/Spinstress/*.pm)

EXTENSION = spinstress
MODULE_big = spinstress
OBJS = $(SOURCES:.c=.o)
DATA = spinstress--1.0.sql
PGFILEDESC = "spinstress - stress and compare spinlock strategies"
PG_CPPFLAGS = -I$(srcdir)/src
REGRESS = $(sort $(basename $(notdir $(wildcard sql/*.sql))))
REGRESS_OPTS = --load-extension=spinstress --encoding=UTF8 --no-locale
EXTRA_CLEAN = t/probe.o t/probe$(DLSUFFIX) build

# Bitcode would need the very clang that built the server, and JIT has no use
# for these functions.
override with_llvm = no

# These work before PostgreSQL is installed, so they must do without PGXS.
TOOL_GOALS = demo test soak bench lint test-matrix test-arm64 test-memory \
	test-packages dist

ifneq ($(filter-out $(TOOL_GOALS),$(or $(MAKECMDGOALS),all)),)

PGXS := $(shell $(PG_CONFIG) --pgxs)
ifeq ($(wildcard $(shell $(PG_CONFIG) --includedir-server)/postgres.h),)
$(error PostgreSQL's server development files are missing: run tools/setup, or set PG_CONFIG)
endif
include $(PGXS)

S_LOCK_H = $(includedir_server)/storage/s_lock.h
checksum = $(firstword $(shell cat $(1) | cksum))

$(OBJS) t/probe.o: $(HEADER_FILES) $(S_LOCK_H)

# Before version 16, every name in a library is visible to every other library.
$(filter src/%,$(OBJS)): override CFLAGS += -fvisibility=hidden

# A worker must run the same code as its leader, and checks by this sum.
src/segment.o: $(SOURCES)
src/segment.o: override CPPFLAGS += -DSOURCE_CHECKSUM=$(call checksum,$(SOURCES) $(HEADER_FILES))
src/server.o: override CPPFLAGS += -DS_LOCK_H_CHECKSUM=$(call checksum,$(S_LOCK_H))

# The tests' way into what SQL cannot reach.  It is never installed.
t/probe$(DLSUFFIX): t/probe.o $(filter src/%,$(OBJS))
	$(CC) $(CFLAGS) $^ $(LDFLAGS) $(LDFLAGS_SL) -shared -o $@

PERL_DIR = $(DESTDIR)$(datadir)/spinstress

install: install-command
install-command:
	$(MKDIR_P) '$(DESTDIR)$(bindir)' '$(PERL_DIR)/Spinstress'
	$(INSTALL_SCRIPT) bin/spinstress '$(DESTDIR)$(bindir)/'
	$(INSTALL_DATA) $(PERL_MODULES) '$(PERL_DIR)/Spinstress/'

uninstall: uninstall-command
uninstall-command:
	rm -rf '$(DESTDIR)$(bindir)/spinstress' '$(PERL_DIR)'

.PHONY: install-command uninstall-command

endif

export PG_CONFIG

demo:
	@tools/setup
	@tools/setup gnuplot-nox:gnuplot || echo 'Going on without plots.'
	@bin/spinstress report --quick

test soak bench lint test-matrix test-arm64 test-memory test-packages dist:
	@tools/$@

.PHONY: $(TOOL_GOALS)
