# glmmTMB. A residual structure is its last random term, with the dispersion switched off.

library(glmmTMB)
packages <- c("glmmTMB", "TMB")

build_record <- function(fit, request, session) {
  coef <- fixef(fit)$cond
  coef <- coef[!is.na(coef) | is.nan(coef)]  # NA marks a column that it dropped.
  names <- names(coef)
  vcov <- if (length(coef)) vcov(fit)$cond[names, names, drop = FALSE] else matrix(0, 0, 0)
  table <- if (length(coef)) compute_if_requested(request, "intervals", {
    tests <- coef(summary(fit))$cond[names, , drop = FALSE]
    limits <- confint(fit, parm = "beta_", level = 1 - request$alpha, component = "cond")
    rownames(limits) <- sub("^cond[.]", "", rownames(limits))
    cbind(tests[, 1], tests[, 2], Inf, tests[, 3], tests[, 4], limits[names, 1:2, drop = FALSE])
  })
  terms <- fit$modelInfo$reTrms$cond
  covariances <- VarCorr(fit)$cond
  structured <- !is.null(session$d[["visit."]])
  effects <- compute_if_requested(request, "blups", ranef(fit, condVar = FALSE)$cond)
  blocks <- lapply(seq_len(length(covariances) - structured), function(i) {
    group <- names(terms$cnms)[i]
    build_random_block(group, covariances[[i]], effects[[group]], terms$flist[[group]],
                       rownames(model.frame(fit)))
  })
  c(get_fit_criteria(fit),
    list(coef = coef, se = sqrt(diag(vcov)), vcov = vcov, blocks = blocks,
         converged = fit$fit$convergence == 0 && isTRUE(fit$sdr$pdHess),
         residual = if (structured) extract_residual_structure(fit, covariances)
                    else extract_dispersion(fit)),
    build_t_test_fields(names, table, "normal", request$alpha))
}

extract_dispersion <- function(fit) {
  strata <- all.vars(formula(fit, component = "disp"))
  if (!length(strata)) return(list(variances = sigma(fit)^2))
  labels <- as.character(model.frame(fit)[[strata]])
  list(variances = setNames(predict(fit, type = "disp")^2, labels)[!duplicated(labels)])
}

# ar1() and ou() have the log of the SD and then one more parameter: see vignette("covstruct").
extract_residual_structure <- function(fit, covariances) {
  cov <- covariances[[length(covariances)]]
  kind <- names(attr(cov, "blockCode"))
  if (kind %in% c("ar1", "ou")) {
    theta <- unname(tail(getME(fit, "theta"), 2))
    rho <- if (kind == "ar1") theta[2] / sqrt(1 + theta[2]^2) else exp(-exp(theta[2]))
    return(list(variances = exp(2 * theta[1]), rho = rho))
  }
  correlation <- attr(cov, "correlation")
  c(list(variances = setNames(diag(cov), sub("^visit\\.", "", rownames(cov)))),
    if (kind == "cs") list(rho = correlation[1, 2]) else list(correlation = correlation))
}
