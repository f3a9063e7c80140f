# Fits each job in the JSON file that is the first argument, and prints its numbers as JSON.

# Type III rows as SAS states them: each level against the last, averaged over the other factors.
build_sas_rows <- function(fixed, d, label) {
  variables <- strsplit(label, ":")[[1]]
  used <- all.vars(fixed[-2])
  grid <- expand.grid(lapply(d[used], function(column) if (is.factor(column)) levels(column) else 0:1))
  weights <- lapply(used, function(name) {
    count <- length(unique(grid[[name]]))
    if (!is.factor(d[[name]])) return(if (name %in% variables) t(c(-1, 1)) else t(c(1, 0)))
    if (name %in% variables) cbind(diag(count - 1), -1) else t(rep(1 / count, count))
  })
  Reduce(function(fast, slow) kronecker(slow, fast), weights) %*% model.matrix(fixed[-2], grid)
}

to_rows <- function(table) lapply(asplit(as.matrix(table), 1), function(row) I(as.vector(row)))

fit_lmer <- function(job, d) {
  fit <- lmerTest::lmer(as.formula(job$formula), d, REML = job$method == "REML")
  ddf <- if (job$ddfm == "satterthwaite") "Satterthwaite" else "Kenward-Roger"
  table <- coef(summary(fit, ddf = ddf))[, 1:3, drop = FALSE]
  tests <- anova(fit, ddf = ddf)[c("NumDF", "DenDF", "F value")]
  if (job$layout %in% c("SAS", "SPSS")) for (label in rownames(tests)) {
    rows <- build_sas_rows(lme4::nobars(as.formula(job$formula)), d, label)
    tests[label, ] <- lmerTest::contestMD(fit, rows, ddf = ddf)[names(tests)]
  }
  if (job$layout == "Stata") {  # For one row, Kenward and Roger's df use the expected information.
    adjusted <- pbkrtest::vcovAdj(fit)
    table[, 3] <- apply(diag(nrow(table)), 1, pbkrtest::Lb_ddf, as.matrix(vcov(fit)), adjusted)
    tests <- tests[intersect(rownames(tests), rownames(table)), ]
    tests <- tests[!sapply(rownames(tests), function(name) grepl(paste0(name, " \\*"), job$formula)), ]
    tests$DenDF <- table[rownames(tests), 3]
  }
  list(solution = to_rows(table), type3 = to_rows(tests), loglik = c(logLik(fit)),
       residual = list(Residual = sigma(fit)^2), levels = as.list(lme4::ngrps(fit)),
       random = lapply(lme4::VarCorr(fit), function(g) list(terms = I(rownames(g)), cov = g[, , drop = FALSE])),
       aic = AIC(fit), bic = BIC(fit))
}

fit_nlme <- function(job, d) {
  fit <- nlme::lme(lme4::nobars(as.formula(job$formula)), d, ~ 1 | id, nlme::corAR1(form = ~ t | id),
                   method = job$method)
  rho <- unname(coef(fit$modelStruct$corStruct, unconstrained = FALSE))
  list(solution = to_rows(summary(fit)$tTable[, 1:2]), loglik = c(logLik(fit)),
       residual = list(Residual = fit$sigma^2, rho = rho), aic = AIC(fit), bic = BIC(fit),
       random = list(id = list(terms = I("(Intercept)"), cov = matrix(nlme::getVarCov(fit)))))
}

fit_mmrm <- function(job, d) {
  is_adjusted <- job$ddfm != "satterthwaite"
  fit <- mmrm::mmrm(as.formula(paste(job$formula, "+ us(visit | id)")), d, reml = job$method == "REML",
                    method = if (is_adjusted) "Kenward-Roger" else "Satterthwaite",
                    vcov = if (job$ddfm == "kenward-roger-linear") "Kenward-Roger-Linear",
                    optimizer = "nlminb")
  cov <- mmrm::VarCorr(fit)
  cells <- which(lower.tri(cov, TRUE), arr.ind = TRUE)
  list(solution = to_rows(coef(summary(fit))[, 1:3]), loglik = c(logLik(fit)), aic = AIC(fit),
       bic = BIC(fit),
       residual = setNames(as.list(cov[cells]), sprintf("UN(%d,%d)", cells[, 1], cells[, 2])))
}

fits <- lapply(jsonlite::read_json(commandArgs(TRUE)[1]), function(job) {
  invisible(Sys.setlocale("LC_COLLATE", "C"))
  d <- read.csv(job$data, stringsAsFactors = TRUE)
  # The levels are in lmmcheck's order, except where R's own locale is the subject.
  if (job$layout != "lmerTest") d$arm <- factor(d$arm, c("a", "B", "c"))
  contrasts <- if (job$layout %in% c("SAS", "SPSS")) "contr.SAS" else "contr.treatment"
  options(contrasts = c(contrasts, "contr.poly"))
  suppressMessages(switch(job$layout, nlme = fit_nlme, mmrm = fit_mmrm, fit_lmer)(job, d))
})
cat(jsonlite::toJSON(fits, auto_unbox = TRUE, digits = NA))
