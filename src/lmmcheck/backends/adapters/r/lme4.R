# lme4, with Satterthwaite's df from lmerTest and Kenward-Roger's from pbkrtest if installed.

library(lme4)
packages <- Filter(function(name) requireNamespace(name, quietly = TRUE),
                   c("lme4", "lmerTest", "pbkrtest"))

build_record <- function(fit, request, session) {
  coef <- fixef(fit)
  vcov <- if (length(coef)) as.matrix(vcov(fit, correlation = FALSE)) else matrix(0, 0, 0)
  # Positive codes are advice to rescale, and a boundary has no code.
  convergence <- fit@optinfo$conv
  c(get_fit_criteria(fit),
    list(coef = coef, se = sqrt(diag(vcov)), vcov = vcov,
         converged = convergence$opt == 0 && !any(convergence$lme4$code < 0),
         singular = isSingular(fit),
         residual = list(variances = sigma(fit)^2),
         blocks = extract_random_blocks(fit, request)),
    if (length(coef)) build_inference_fields(fit, request, session, names(coef), vcov))
}

extract_random_blocks <- function(fit, request) {
  effects <- compute_if_requested(request, "blups", ranef(fit, condVar = FALSE))
  groups <- names(getME(fit, "cnms"))
  covariances <- VarCorr(fit)
  lapply(seq_along(groups), function(i) {
    build_random_block(groups[i], covariances[[i]], effects[[groups[i]]],
                       getME(fit, "flist")[[groups[i]]], rownames(model.frame(fit)))
  })
}

build_inference_fields <- function(fit, request, session, names, vcov) {
  identity_matrix <- diag(length(names))
  lmer_test_fit <- table <- adjusted <- NULL
  if ("lmerTest" %in% packages) {
    fields <- c("satterthwaite_df", "intervals", if (length(request$hypotheses)) "f_tests")
    # It evaluates the model's call again, so it has to run where the data are.
    lmer_test_fit <- compute_if_requested(request, fields,
                                          evalq(lmerTest::as_lmerModLmerTest(fit), session))
  }
  if (!is.null(lmer_test_fit)) {
    table <- compute_if_requested(request, c("satterthwaite_df", "intervals"), {
      tests <- lmerTest::contest(lmer_test_fit, identity_matrix, joint = FALSE,
                                 level = 1 - request$alpha)
      tests[c("Estimate", "Std. Error", "df", "t value", "Pr(>|t|)", "lower", "upper")]
    })
  }
  if ("pbkrtest" %in% packages && isREML(fit)) {
    adjusted <- compute_if_requested(request, "kenward_roger", {
      covariance <- pbkrtest::vcovAdj(fit)
      df <- apply(identity_matrix, 1, function(row) pbkrtest::Lb_ddf(row, vcov, covariance))
      list(variant = "pbkrtest: expected information, covariance linear in its parameters",
           se = setNames(sqrt(diag(as.matrix(covariance))), names), df = setNames(df, names))
    })
  }
  tests <- list(
    satterthwaite = if (!is.null(lmer_test_fit)) function(L) {
      lmerTest::contestMD(lmer_test_fit, L)[c("F value", "DenDF", "Pr(>F)")]
    },
    kenward_roger = if (!is.null(adjusted)) function(L) {
      pbkrtest::KRmodcomp(fit, L)$test["Ftest", c("stat", "ddf", "p.value")]
    })
  c(build_t_test_fields(names, table, "satterthwaite", request$alpha),
    list(satterthwaite_df = if (!is.null(table)) setNames(table$df, names),
         kenward_roger = adjusted, f_tests = run_f_tests(request, names, tests)))
}
