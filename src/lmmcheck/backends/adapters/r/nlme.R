# nlme's lme() and gls(). Both stop with an error if they do not converge.

library(nlme)
packages <- "nlme"

build_record <- function(fit, request, session) {
  mixed <- inherits(fit, "lme")
  table <- summary(fit)$tTable
  names <- rownames(table)
  tests <- compute_if_requested(request, "intervals", {
    limits <- intervals(fit, 1 - request$alpha, which = if (mixed) "fixed" else "coef")[[1]]
    cbind(table[, "Value"], table[, "Std.Error"],
          if (mixed) table[, "DF"] else fit$dims$N - fit$dims$p,
          table[, "t-value"], table[, "p-value"], limits[, "lower"], limits[, "upper"])
  })
  df_method <- if (mixed) "containment" else "residual"
  run_wald_test <- function(L) {
    test <- anova(fit, L = L)
    c(test[["F-value"]], if (mixed) test$denDF else fit$dims$N - fit$dims$p, test[["p-value"]])
  }
  c(get_fit_criteria(fit, fit$dims$N),
    list(coef = setNames(table[, "Value"], names), se = setNames(table[, "Std.Error"], names),
         vcov = vcov(fit), converged = TRUE, residual = extract_residual(fit),
         blocks = if (mixed) extract_random_blocks(fit, request),
         f_tests = run_f_tests(request, names, setNames(list(run_wald_test), df_method))),
    build_t_test_fields(names, tests, df_method, request$alpha))
}

extract_random_blocks <- function(fit, request) {
  relative <- pdMatrix(fit$modelStruct$reStruct)  # to the residual variance
  lapply(seq_along(fit$groups), function(level) {
    group <- names(fit$groups)[level]
    build_random_block(group, relative[[group]] * fit$sigma^2,
                       compute_if_requested(request, "blups", ranef(fit, level = level)),
                       fit$groups[[level]], rownames(fit$groups))
  })
}

extract_residual <- function(fit) {
  strata <- fit$modelStruct$varStruct
  if (inherits(strata, "varComb")) strata <- strata[[1]]
  # The reference is the level that comes first in the data. A lone level has no ratio.
  ratios <- if (inherits(strata, "varIdent")) coef(strata, unconstrained = FALSE, allCoef = TRUE)
  result <- list(variances = fit$sigma^2 * if (length(ratios)) ratios^2 else 1)
  if (is.null(structure <- fit$modelStruct$corStruct)) return(result)
  values <- unname(coef(structure, unconstrained = FALSE))
  if (!inherits(structure, "corSymm")) return(c(result, list(rho = values)))
  lower <- diag(0.5, length(ratios))
  lower[lower.tri(lower)] <- values
  c(result, list(correlation = lower + t(lower)))
}
