library(glmmTMB)
options(digits = 10)

file <- read.csv("data.csv", colClasses = "character", check.names = FALSE,
                 na.strings = character(), encoding = "UTF-8")
d <- data.frame(row.names = seq_len(nrow(file)))
d$y <- as.numeric(file[["y"]])
d$t <- as.numeric(file[["t"]])
d$g <- factor(file[["g"]], levels = c("a", "b", "c"))

d$visit. <- factor(d$t, levels = as.numeric(seq(1, 8)))
fit <- glmmTMB(y ~ 1 + ar1(0 + visit. | g), data = d, dispformula = ~ 0, REML = TRUE)
print(summary(fit))
print(logLik(fit))
print(ranef(fit))

# At the maximum: log-likelihood -3.923033618, from 10 rows
#   (Intercept): 0.1548581, SE 0.1450854
#   residual variance: 0.1344886
#   residual correlation: 0.5067926
