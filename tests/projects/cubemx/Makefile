# A project in the style that STM32CubeMX generates: one set of flags for every source, and each
# object named after its source alone. The test gives the tools, OPT, and the emulated board's files.
BUILD_DIR = build
C_SOURCES = $(wildcard Core/Src/*.c) $(MORE_SOURCES)
CXX_SOURCES = $(wildcard Core/Src/*.cpp)
C_INCLUDES = -ICore/Inc $(MORE_INCLUDES)

FLAGS = $(C_DEFS) $(C_INCLUDES) $(OPT) -Wall -Werror -fdata-sections -ffunction-sections
CXXFLAGS = $(FLAGS) -std=c++11 -Wextra -pedantic -fno-exceptions -fno-rtti

OBJECTS = $(addprefix $(BUILD_DIR)/,$(notdir $(C_SOURCES:.c=.o) $(CXX_SOURCES:.cpp=.o)))
vpath %.c $(sort $(dir $(C_SOURCES)))
vpath %.cpp $(sort $(dir $(CXX_SOURCES)))

$(BUILD_DIR)/firmware.elf: $(OBJECTS)
	$(LINK) $(OBJECTS) $(LDFLAGS) -o $@

$(BUILD_DIR)/%.o: %.c | $(BUILD_DIR)
	$(CC) -c $(FLAGS) $< -o $@

$(BUILD_DIR)/%.o: %.cpp | $(BUILD_DIR)
	$(CC) -c $(CXXFLAGS) $< -o $@

$(BUILD_DIR):
	mkdir -p $@
