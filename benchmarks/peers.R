# CPU seconds for a fit with its table of tests. Arguments: a CSV file of replicates, and R code.

given <- commandArgs(TRUE)
rows <- read.csv(given[1], stringsAsFactors = TRUE)
replicates <- split(rows, rows$replicate)
code <- parse(text = given[2])
analyse <- function(d) suppressMessages(suppressWarnings(eval(code)))
for (d in replicates[1:2]) analyse(d)  # loads and compiles the packages
time <- system.time(for (d in replicates) analyse(d))
cat((time[["user.self"]] + time[["sys.self"]]) / length(replicates))
