BUILD ?= build
FOLDERS := base expr labels index index/csv policy filters fs
PACKAGES := fuse3 lmdb libxxhash libpcre2-8 yaml-0.1 libsodium
CFLAGS ?= -O2 -g
FLAGS = -std=c11 -D_GNU_SOURCE -Wall -Wextra -I. -pthread $(shell pkg-config --cflags $(PACKAGES))
LIBS = $(shell pkg-config --libs $(PACKAGES)) -lcsv -lm -pthread
SOURCES := $(wildcard $(FOLDERS:=/*.c) cli/*.c)
OBJECTS := $(SOURCES:%.c=$(BUILD)/obj/%.o)

$(BUILD)/cridfs: $(OBJECTS)
	$(CC) $(CFLAGS) -o $@ $^ $(LIBS)

$(BUILD)/obj/%.o: %.c
	@mkdir -p $(@D)
	$(CC) $(FLAGS) $(CFLAGS) -MMD -c -o $@ $<

-include $(OBJECTS:.o=.d)
