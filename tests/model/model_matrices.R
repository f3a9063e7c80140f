# Rscript model_matrices.R DIRECTORY
#
# For case i of DIRECTORY/cases.json, saves its data frame as i.rds, and writes R's model matrices
# for each of its formulas to i.json.

suppressPackageStartupMessages(library(lme4))
if (!l10n_info()[["UTF-8"]]) invisible(Sys.setlocale("LC_CTYPE", "C.UTF-8"))

build_column <- function(spec) {
  values <- unlist(lapply(spec$values, function(value) if (is.null(value)) NA else value))
  if (spec$type == "numeric") return(as.numeric(values))
  if (spec$type %in% c("logical", "character")) return(values)
  column <- factor(values, levels = unlist(spec$levels), ordered = spec$type == "ordered")
  if (!is.null(spec$contrasts)) {
    contrasts(column) <- spec$contrasts
    if (spec$storage == "matrix") contrasts(column) <- contrasts(column)
    if (spec$storage == "first column") contrasts(column, 1) <- contrasts(column)
  }
  column
}

describe_matrix <- function(x) list(names = I(as.character(colnames(x))), values = I(c(x)))

# Zt has a row for each level and effect, so the sum over the levels is the term's model matrix.
describe_random_term <- function(terms, index) {
  names <- terms$cnms[[index]]
  zt <- as.matrix(terms$Ztlist[[index]])
  z <- t(rowsum(zt, rep_len(seq_along(names), nrow(zt))))
  colnames(z) <- names
  group <- terms$flist[[attr(terms$flist, "assign")[index]]]
  c(describe_matrix(z), list(group = as.integer(group)))
}

control <- lmerControl(check.nobs.vs.nlev = "ignore", check.nobs.vs.nRE = "ignore",
                       check.nlev.gtr.1 = "ignore", check.rankX = "ignore", check.scaleX = "ignore")

describe_model <- function(text, data) {
  formula <- as.formula(text)
  random <- list()
  if (grepl("\\| (g|h|g:h|g/h|h/a)\\)", text)) {
    parsed <- lFormula(formula, data, control = control)
    frame <- parsed$fr
    x <- parsed$X
    random <- lapply(seq_along(parsed$reTrms$cnms), describe_random_term, terms = parsed$reTrms)
  } else {
    frame <- model.frame(formula, data, drop.unused.levels = TRUE)
    x <- model.matrix(formula, frame)
  }
  offset <- model.offset(frame)
  list(rows = I(as.integer(rownames(frame)) - 1L), x = describe_matrix(x), random = random,
       y = I(c(model.response(frame)) - if (is.null(offset)) 0 else c(offset)))
}

directory <- commandArgs(trailingOnly = TRUE)
cases <- jsonlite::read_json(file.path(directory, "cases.json"))
for (index in seq_along(cases)) {
  data <- data.frame(lapply(cases[[index]]$columns, build_column), check.names = FALSE)
  saveRDS(data, file.path(directory, paste0(index - 1, ".rds")))
  models <- lapply(cases[[index]]$formulas, function(text) {
    tryCatch(suppressWarnings(describe_model(text, data)),
             error = function(error) list(error = conditionMessage(error)))
  })
  jsonlite::write_json(models, file.path(directory, paste0(index - 1, ".json")),
                       auto_unbox = TRUE, digits = NA)
}
