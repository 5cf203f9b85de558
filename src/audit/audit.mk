# The report's style sheet is built into the program.
$(BUILD)/obj/src/audit/report.o $(BUILD)/san/src/audit/report.o: src/audit/report.css
