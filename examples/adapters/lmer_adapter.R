# An adapter in R, for one random term. In this directory: "cmd:Rscript lmer_adapter.R"
library(jsonlite)

fit <- function(request) {
  formula <- as.formula(request$formula)
  one_term <- "^[^|(]*\\([^|(]*\\| *\\w+\\)$"
  if (!grepl(one_term, request$formula) || length(request$residual) || length(request$weights)) {
    return(list(unsupported = "Only plain columns and one random term."))
  }
  data <- lapply(request$data, function(cells) unlist(replace(cells, lengths(cells) == 0, NA)))
  for (name in names(request$factors)) {
    data[[name]] <- factor(data[[name]], levels = unlist(request$factors[[name]]))
  }
  model <- lme4::lmer(formula, data, REML = request$method == "REML")
  list(
    coef = as.list(lme4::fixef(model)),
    se = as.list(sqrt(diag(as.matrix(vcov(model))))),
    loglik = as.numeric(logLik(model)),
    sigma2 = sigma(model)^2,
    random = lapply(lme4::VarCorr(model), function(g) {
      list(terms = colnames(g), cov = matrix(g, nrow(g)))
    }),
    converged = !any(grepl("failed to converge", model@optinfo$conv$lme4$messages))
  )
}

# Standard output is for replies alone. R sends messages and warnings to standard error.
input <- file("stdin", "r")
while (length(line <- readLines(input, 1))) {
  reply <- tryCatch(fit(parse_json(line)), error = function(e) list(error = conditionMessage(e)))
  writeLines(toJSON(reply, auto_unbox = TRUE, digits = I(17)), useBytes = TRUE)
  flush(stdout())
}
