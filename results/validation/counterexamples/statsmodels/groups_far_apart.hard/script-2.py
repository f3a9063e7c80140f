import pandas as pd
import statsmodels.formula.api as smf

file = pd.read_csv('data-2.csv', dtype=str, keep_default_na=False)
d = pd.DataFrame({'_all': [1] * len(file)})
d['g'] = [c or None for c in file['g']]
d['y'] = [float(c or 'nan') for c in file['y']]
d['x'] = [float(c or 'nan') for c in file['x']]

model = smf.mixedlm('y ~ 1 + x', d, groups='g')
fit = model.fit(reml=False)
print(fit.summary())
print('loglik', fit.llf, 'converged', fit.converged, 'scale', fit.scale)
print(fit.fe_params, fit.bse_fe, fit.cov_re, fit.vcomp, sep='\n')

# At the maximum: log-likelihood -21.21474467, from 14 rows
#   (Intercept): 2.495586, SE 0.495186
#   x: 1.894551, SE 0.222731
#   covariance of (Intercept) in g: 1.149807
#   residual variance: 0.6047053
