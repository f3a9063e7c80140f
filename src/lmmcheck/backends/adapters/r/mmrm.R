# mmrm. Its Kenward-Roger is the linear variant, which does not depend on the parameterisation.

library(mmrm)
packages <- c("mmrm", "TMB")

build_record <- function(fit, request, session) {
  coef <- component(fit, "beta_est")
  names <- names(coef)
  vcov <- component(fit, "beta_vcov")
  run_t_tests <- function(fit) {
    fields <- c("est", "se", "df", "t_stat", "p_val")
    t(apply(diag(length(coef)), 1, function(row) unlist(df_1d(fit, row)[fields])))
  }
  table <- compute_if_requested(request, c("satterthwaite_df", "intervals"), {
    cbind(run_t_tests(fit), confint(fit, level = 1 - request$alpha)[names, , drop = FALSE])
  })
  refit <- adjusted <- NULL
  if (component(fit, "reml")) {
    adjusted <- compute_if_requested(request, "kenward_roger", {
      call <- tail(parse(text = request$code), 1)[[1]][[3]]
      call[c("method", "vcov")] <- list("Kenward-Roger", "Kenward-Roger-Linear")
      adjusted_tests <- run_t_tests(refit <- eval(call, session))
      list(variant = "mmrm: observed information, second derivatives of the covariance left out",
           se = setNames(adjusted_tests[, 2], names), df = setNames(adjusted_tests[, 3], names))
    })
  }
  create_f_test <- function(fit) function(L) df_md(fit, L)[c("f_stat", "denom_df", "p_val")]
  methods <- list(satterthwaite = create_f_test(fit),
                  kenward_roger = if (!is.null(adjusted)) create_f_test(refit))
  # Its AIC and BIC count the covariance parameters alone, under ML too.
  c(get_fit_criteria(fit, component(fit, "n_obs"), component(fit, "n_theta")),
    list(coef = coef, se = setNames(sqrt(diag(vcov)), names), vcov = vcov,
         converged = isTRUE(attr(fit, "converged")), residual = extract_residual(fit),
         satterthwaite_df = if (!is.null(table)) setNames(table[, 3], names),
         kenward_roger = adjusted, f_tests = run_f_tests(request, names, methods)),
    build_t_test_fields(names, table, "satterthwaite", request$alpha))
}

# For sp_exp(), the matrix is that of two times one unit apart.
extract_residual <- function(fit) {
  cov <- VarCorr(fit)
  kind <- component(fit, "cov_type")
  correlation <- cov2cor(cov)
  c(list(variances = if (kind %in% c("us", "csh", "ar1h")) diag(cov) else unname(cov[1, 1])),
    if (kind == "us") list(correlation = correlation) else list(rho = unname(correlation[1, 2])))
}
