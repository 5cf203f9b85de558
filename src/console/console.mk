# The page's files are built into the program.
$(BUILD)/obj/src/console/page_routes.o $(BUILD)/san/src/console/page_routes.o: \
	$(wildcard src/console/assets/*)

.PHONY: lint-page
lint-format: lint-page
lint-page:
	@clang-format --dry-run --Werror src/console/assets/*.js
